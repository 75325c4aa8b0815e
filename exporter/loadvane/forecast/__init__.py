"""The two forecasters: numpy only, with no clock, file or socket."""
