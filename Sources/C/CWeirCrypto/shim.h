#pragma once
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <stdbool.h>

// One step of HKDF-SHA256. `input` is the salt when extracting, and the info when expanding.
static inline bool weir_hkdf(bool extracts, const uint8_t *key, size_t key_size, const uint8_t *input,
                             size_t input_size, uint8_t *output, size_t output_size) {
    int mode = extracts ? EVP_KDF_HKDF_MODE_EXTRACT_ONLY : EVP_KDF_HKDF_MODE_EXPAND_ONLY;
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_int(OSSL_KDF_PARAM_MODE, &mode),
        OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, (char *)"SHA256", 0),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_KEY, (void *)key, key_size),
        OSSL_PARAM_construct_octet_string(extracts ? OSSL_KDF_PARAM_SALT : OSSL_KDF_PARAM_INFO, (void *)input,
                                          input_size),
        OSSL_PARAM_construct_end(),
    };
    EVP_KDF *kdf = EVP_KDF_fetch(NULL, "HKDF", NULL);
    EVP_KDF_CTX *context = EVP_KDF_CTX_new(kdf);
    bool succeeded = context && EVP_KDF_derive(context, output, output_size, parameters) == 1;
    EVP_KDF_CTX_free(context);
    EVP_KDF_free(kdf);
    return succeeded;
}

// Variadic functions and macros, which Swift does not import.
static inline EVP_PKEY *weir_x25519_generate(void) { return EVP_PKEY_Q_keygen(NULL, NULL, "X25519"); }
static inline long weir_bio_contents(BIO *bio, char **contents) { return BIO_get_mem_data(bio, contents); }
