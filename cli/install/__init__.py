"""Registers mnemolog with the programs that host an assistant, and checks the result."""
