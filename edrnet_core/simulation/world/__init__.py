"""What there is to see: materials, props, and the places that they make up."""
