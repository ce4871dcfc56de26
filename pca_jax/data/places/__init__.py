"""Where lesions are: points and outlines."""
