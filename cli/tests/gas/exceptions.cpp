// Makes a compiler use groups, personality routines and handler data.
struct Base {
    virtual ~Base();
    virtual int get() { return 1; }
};

struct Derived : Base {
    int get() override;
    double value;
};

template <class T> T remember(T x) {
    static T first = x;
    return first + x;
}

void use(double);

int Derived::get() {
    Base local;
    try {
        use(value * value);
        if (remember(1) > 2) throw 3;
    } catch (int code) {
        return code + remember(2.0f);
    }
    return 0;
}

int large_frame(int index) noexcept {
    volatile char bytes[5000];
    bytes[index] = 1;
    Base local;
    use(1);
    return bytes[2];
}

Derived global;
