"""`torchclinic pack`: one module for each command."""
