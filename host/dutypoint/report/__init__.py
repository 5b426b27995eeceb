"""What a check found: in words for the terminal, and as one self-contained page."""
