"""Rigs and scenarios that prove a device decides as the host does."""
