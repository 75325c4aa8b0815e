"""What an executable's bytes say of it."""
