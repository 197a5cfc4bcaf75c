"""The conditioned distribution, and the forms in which users' arrays go in and come out."""
