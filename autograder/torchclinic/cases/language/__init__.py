"""Cases of the chapter `language`."""
