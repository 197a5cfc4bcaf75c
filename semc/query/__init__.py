"""The conditioned distribution and its queries, written against the array API."""
