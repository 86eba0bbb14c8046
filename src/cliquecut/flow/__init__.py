"""Binary problems as flow networks. Knows no label. Private."""
