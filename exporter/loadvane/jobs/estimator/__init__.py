"""What a job will need, from the runs that ended before it. `estimator.Estimator` is the way in."""
