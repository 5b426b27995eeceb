"""`dutypoint demo`: the two cases of the detection paper, from healthy log to device."""
