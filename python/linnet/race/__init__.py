"""Check and time Linnet beside LiteRT: `linnet-race`, or `python -m linnet.race`."""
