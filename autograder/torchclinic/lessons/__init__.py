"""What lessons import: data, small models and pictures."""

from torchclinic.lessons.expected import once_written, show_error, show_warnings

__all__ = ["once_written", "show_error", "show_warnings"]
