namespace lanner {}
