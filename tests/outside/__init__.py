"""The standing suite: outside programs must behave under profd as they do alone."""
