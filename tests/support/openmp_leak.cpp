// Linked into each program of a sanitized build.

/// LLVM's OpenMP loses a record of its own when a thread that has used it ends.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::visibility("default")]] const char* __lsan_default_suppressions() {
  return "leak:___kmp_allocate\n";
}
