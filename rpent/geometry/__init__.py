"""Pure functions on arrays. Units are metres and radians, and quaternions are xyzw."""
