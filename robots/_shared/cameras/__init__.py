"""Drivers of real cameras. Each is a `Camera`, which a `Stream` keeps reading."""
