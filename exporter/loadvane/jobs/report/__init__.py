"""`loadvane jobs report`: who holds cores, memory and GPUs without using them."""
