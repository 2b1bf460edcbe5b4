"""What a request, an item, a diff and a form show, decided once for every face. No I/O."""
