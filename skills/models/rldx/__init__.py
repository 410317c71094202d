"""RLDX-1, the policy of RoboCasa: its keys, its clients and its server."""
