"""Cases of the chapter `parallelism`."""
