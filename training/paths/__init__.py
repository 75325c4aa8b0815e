"""The recipe of the paths forecaster's weights. See README.md."""
