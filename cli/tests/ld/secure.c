typedef int __attribute__((cmse_nonsecure_call)) callback(int);

static int secret = 3;

__attribute__((cmse_nonsecure_entry)) int first(int value) { return secret += value; }
__attribute__((cmse_nonsecure_entry)) int second(callback *ask) { return ask(secret); }
__attribute__((cmse_nonsecure_entry)) void third(void) { secret = 0; }
