"""Methods, scoring, intervals and windows: numpy only, with no clock, file or socket."""
