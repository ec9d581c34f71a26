"""From a query to ranked spans."""
