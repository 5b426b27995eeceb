"""Programs that run in a child process. Only these import unicorn, which is under the GPL."""
