"""The `dutypoint-edge` command and the service that it runs."""
