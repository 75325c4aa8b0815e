#include <stdio.h>

enum { N = 800 };
static double a[N][N], b[N][N], product[N][N];

int main(void) {
    double sum = 0;
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) a[i][j] = b[j][i] = 1.0 / (1 + i + j);
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) {
            for (int k = 0; k < N; k++) product[i][j] += a[i][k] * b[k][j];
            sum += product[i][j];
        }
    printf("sum of the matrix product: %f\n", sum);
}
