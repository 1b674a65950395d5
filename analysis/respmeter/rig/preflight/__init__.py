"""What is checked and decided before the first run, so that a plan that cannot work is refused at once."""
