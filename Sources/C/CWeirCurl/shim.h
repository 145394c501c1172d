#pragma once
#include <curl/curl.h>

// curl_easy_setopt and curl_easy_getinfo are variadic, which Swift does not import.

static inline void weir_curl_set_number(CURL *easy, CURLoption option, long value) {
    (curl_easy_setopt)(easy, option, value);
}

static inline void weir_curl_set_pointer(CURL *easy, CURLoption option, const void *value) {
    (curl_easy_setopt)(easy, option, value);
}

static inline void weir_curl_set_text(CURL *easy, CURLoption option, const char *value) {
    (curl_easy_setopt)(easy, option, value);
}

static inline void weir_curl_set_writer(CURL *easy, curl_write_callback writer) {
    (curl_easy_setopt)(easy, CURLOPT_WRITEFUNCTION, writer);
}

static inline void weir_curl_set_header_reader(CURL *easy, curl_write_callback reader) {
    (curl_easy_setopt)(easy, CURLOPT_HEADERFUNCTION, reader);
}

static inline void weir_curl_set_source(CURL *easy, void *source, curl_read_callback read, curl_seek_callback seek) {
    (curl_easy_setopt)(easy, CURLOPT_READDATA, source);
    (curl_easy_setopt)(easy, CURLOPT_READFUNCTION, read);
    (curl_easy_setopt)(easy, CURLOPT_SEEKDATA, source);
    (curl_easy_setopt)(easy, CURLOPT_SEEKFUNCTION, seek);
}

static inline long weir_curl_status(CURL *easy) {
    long status = 0;
    (curl_easy_getinfo)(easy, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static inline int weir_curl_errno(CURL *easy) {
    long code = 0;
    (curl_easy_getinfo)(easy, CURLINFO_OS_ERRNO, &code);
    return (int)code;
}

static inline long weir_curl_retry_after(CURL *easy) {
    curl_off_t seconds = 0;
    (curl_easy_getinfo)(easy, CURLINFO_RETRY_AFTER, &seconds);
    return seconds;
}

static inline const char *weir_curl_text(CURL *easy, CURLINFO info) {
    char *text = NULL;
    (curl_easy_getinfo)(easy, info, &text);
    return text;
}
