"""Cases of the chapter `finetuning`."""
