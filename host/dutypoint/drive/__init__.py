"""A simulated drive: the centrifugal pump behind a Modbus server, for rehearsing a retrofit."""
