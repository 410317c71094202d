"""Understanding a scene from depth and colour alone."""
