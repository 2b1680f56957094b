"""Cases of the chapter `generation`."""
