void add_up(void);

int main(void)
{
    for (int step = 0; step < 10; step++) add_up();
    return 0;
}
