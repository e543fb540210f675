// A shared library that has none of the functions that Strida looks for.
extern "C" void strida_bystander() {}
