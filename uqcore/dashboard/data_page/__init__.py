"""The Data page: adding, running and removing data sets."""
