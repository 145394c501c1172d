// The library for apps.
