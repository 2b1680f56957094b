"""Cases of the chapter `sequences`."""
