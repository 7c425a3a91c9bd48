"""The sweep file: what the user asks for."""
