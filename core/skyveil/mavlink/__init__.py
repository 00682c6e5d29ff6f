"""MAVLink protocols as pure logic: bytes and the time go in, bytes come out."""
