"""What is particular to each vendor's agent, apart from the transport and the processes."""
