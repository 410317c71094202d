"""A robot of any number of named arms under the safety layer."""
