"""Each model's client and server. A server may run in an environment that has only its stack."""
