"""The recipe for the weights that the job estimator starts from."""
