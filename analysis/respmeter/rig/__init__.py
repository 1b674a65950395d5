"""Starts servers, terminators and the generator on a Host, and samples them. It computes no statistics."""
