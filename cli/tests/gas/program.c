/* Makes a compiler use each kind of section, symbol, relocation and jump table. */
int measure(const char *text);
__attribute__((cold)) void fail(void);
extern int elsewhere[];

__thread int per_thread;
static __thread int own_per_thread = 3;
int common;
static int counter, after_large;
static char large[100000];
const char *names[] = {"alpha", "quote \" and \377\n", &"gamma"[2]};
float single = 1.5f;
double huge = 1e300;

static int optional(void) __attribute__((weakref("may_be_missing")));
void other_name(void) __attribute__((weak, alias("start")));

__attribute__((constructor)) void start(void) {
    counter++, per_thread++, own_per_thread++, after_large++, large[70000]++;
    if (optional) optional();
}

__attribute__((section(".ramfunc"), noinline)) int in_ram(int x) { return x * elsewhere[3] + common; }

__attribute__((visibility("hidden"))) int choose(int x) {
    switch (x) {
    case 0: return in_ram(1);
    case 1: return 7 * in_ram(2);
    case 2: return measure(names[x]);
    case 3: start();
    case 4: return 9;
    case 5: return single * single * huge;
    default: return -1;
    }
}

int jump(int size) {
    static void *places[] = {&&first, &&second};
    static const int distances[] = {&&first - &&first, &&second - &&first};
    if (size > 5) goto *(&&first + distances[size & 1]);
    goto *places[size];
first:
    return choose(size);
second:
    return measure(__builtin_alloca(size));
}

int count_down(int x) {
    if (x == 3) fail(), __builtin_trap();
    __asm volatile(".syntax unified\n1: subs %0, #1; bne 1b @ wait\n.pushsection .loops, \"a\"\n.word 1b\n.popsection" : "+l"(x));
    return x;
}
