"""The bridges to language-model agents."""
