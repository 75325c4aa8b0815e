"""The recipe for the model behind `loadvane programs classify`."""
