"""The live engine, which learns at every sample and looks up to an hour ahead."""
