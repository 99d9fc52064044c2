#include "execution/proxy/tls.hpp"

#include <openssl/pem.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <map>
#include <mutex>

#include "base/path.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "execution/proxy/posix/openssl.hpp"

namespace cordon::proxy {
namespace {

using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using Certificate = Owned<X509, X509_free>;
using Context = Owned<SSL_CTX, SSL_CTX_free>;
using Buffer = Owned<BIO, BIO_free>;
using Extensions = std::vector<std::pair<int, std::string>>;

/// The key goes with its process, so this only has to outlast the longest call.
constexpr long lifetime_seconds = 30L * 24 * 3600;
constexpr long clock_slack_seconds = 3600;
/// A wildcard lets the command name any number of hosts.
constexpr std::size_t max_kept_certificates = 256;
/// Keys of 112 bits' strength, and no SHA-1.
constexpr int security_level = 2;
constexpr std::string_view http_1_1 = "\x08http/1.1";

const unsigned char* octets(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(std::to_address(text.begin()));
}

Key make_key() {
  return Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
}

bool add_extensions(X509* certificate, X509* issuer, const Extensions& extensions) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  return std::ranges::all_of(extensions, [&](const auto& wanted) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> made(
        X509V3_EXT_conf_nid(nullptr, &context, wanted.first, wanted.second.c_str()));
    return made && X509_add_ext(certificate, made.get(), -1) == 1;
  });
}

/// Without an `issuer`, it is its own.
Result<Certificate> make_certificate(std::string_view name, EVP_PKEY* key, X509* issuer,
                                     EVP_PKEY* issuers_key, Extensions extensions) {
  constexpr int serial_bits = 127;
  extensions.emplace_back(NID_subject_key_identifier, "hash");
  if (issuer != nullptr) extensions.emplace_back(NID_authority_key_identifier, "keyid");
  Certificate owned(X509_new());
  X509* const made = owned.get();
  if (issuer == nullptr) issuer = made;
  const Owned<BIGNUM, BN_free> serial(BN_new());
  const bool is_made =
      made != nullptr && key != nullptr && serial && X509_set_version(made, X509_VERSION_3) == 1 &&
      BN_rand(serial.get(), serial_bits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
      BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(made)) != nullptr &&
      X509_gmtime_adj(X509_getm_notBefore(made), -clock_slack_seconds) != nullptr &&
      X509_gmtime_adj(X509_getm_notAfter(made), lifetime_seconds) != nullptr &&
      X509_NAME_add_entry_by_NID(X509_get_subject_name(made), NID_commonName, MBSTRING_ASC, octets(name),
                                 static_cast<int>(name.size()), -1, 0) == 1 &&
      X509_set_issuer_name(made, X509_get_subject_name(issuer)) == 1 && X509_set_pubkey(made, key) == 1 &&
      add_extensions(made, issuer, extensions) && X509_sign(made, issuers_key, EVP_sha256()) > 0;
  if (!is_made) return openssl_failure("make a certificate");
  return owned;
}

std::string take_text(const Buffer& buffer) {
  std::string text(BIO_ctrl_pending(buffer.get()), '\0');
  BIO_read(buffer.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

std::string address_without_brackets(const policy::Host& host) {
  return host.text.starts_with('[') ? host.text.substr(1, host.text.size() - 2) : host.text;
}

int choose_http_1_1(SSL* /*connection*/, const unsigned char** chosen, unsigned char* length,
                    const unsigned char* offered, unsigned offered_length, void* /*context*/) {
  const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), length, octets(http_1_1),
                                            http_1_1.size(), offered, offered_length);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

Result<Context> make_context(const SSL_METHOD* method) {
  constexpr std::size_t read_ahead_bytes = 128 << 10;
  Context context(SSL_CTX_new(method));
  if (!context || SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) != 1)
    return openssl_failure("set up TLS");
  SSL_CTX_set_security_level(context.get(), security_level);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);
  SSL_CTX_set_read_ahead(context.get(), 1);
  SSL_CTX_set_default_read_buffer_len(context.get(), read_ahead_bytes);
  return context;
}

}  // namespace

Result<Authority> make_authority() {
  CORDON_TRY(start_openssl());
  const Key key = make_key();
  const Certificate certificate = CORDON_TRY(make_certificate(
      "cordon authority", key.get(), nullptr, key.get(),
      {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"}, {NID_key_usage, "critical,keyCertSign"}}));
  const Buffer key_text(BIO_new(BIO_s_mem()));
  const Buffer certificate_text(BIO_new(BIO_s_mem()));
  if (PEM_write_bio_PrivateKey(key_text.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) != 1 ||
      PEM_write_bio_X509(certificate_text.get(), certificate.get()) != 1)
    return openssl_failure("write the authority");
  return Authority{take_text(key_text), take_text(certificate_text)};
}

std::string sha256(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  const bool is_made = start_openssl() && SHA256(octets(bytes), bytes.size(),
                                                 reinterpret_cast<unsigned char*>(digest.data())) != nullptr;
  return is_made ? digest : "";
}

struct TlsContexts::State {
  /// The caller holds `mutex`.
  Result<X509*> certificate_for(const policy::Host& host) {
    if (const auto known = certificates.find(host.text); known != certificates.end())
      return known->second.get();
    if (certificates.size() == max_kept_certificates) certificates.clear();
    const std::string name = host.address ? "IP:" + address_without_brackets(host) : "DNS:" + host.text;
    Certificate made =
        CORDON_TRY(make_certificate("cordon proxy", key.get(), authority.get(), authoritys_key.get(),
                                    {{NID_basic_constraints, "critical,CA:FALSE"},
                                     {NID_key_usage, "critical,digitalSignature"},
                                     {NID_ext_key_usage, "serverAuth"},
                                     {NID_subject_alt_name, name}}));
    return (certificates[host.text] = std::move(made)).get();
  }

  Key authoritys_key;
  Certificate authority;
  /// Of every certificate that the authority signs.
  Key key;
  Context for_clients;
  Context for_servers;
  std::mutex mutex;
  std::map<std::string, Certificate> certificates;
};

Result<std::shared_ptr<const TlsContexts>> TlsContexts::make(const std::string& authority,
                                                             const std::string& roots) {
  CORDON_TRY(start_openssl());
  auto made = std::make_shared<TlsContexts>();
  State& state = *(made->state_ = std::make_shared<State>());
  const auto text = [&] {
    return Buffer(BIO_new_mem_buf(authority.data(), static_cast<int>(authority.size())));
  };
  state.authoritys_key.reset(PEM_read_bio_PrivateKey(text().get(), nullptr, nullptr, nullptr));
  state.authority.reset(PEM_read_bio_X509(text().get(), nullptr, nullptr, nullptr));
  state.key = make_key();
  if (!state.authoritys_key || !state.authority || !state.key) return openssl_failure("read the authority");

  state.for_clients = CORDON_TRY(make_context(TLS_server_method()));
  SSL_CTX_set_alpn_select_cb(state.for_clients.get(), choose_http_1_1, nullptr);
  state.for_servers = CORDON_TRY(make_context(TLS_client_method()));
  SSL_CTX* const client = state.for_servers.get();
  SSL_CTX_set_verify(client, SSL_VERIFY_PEER, nullptr);
  const auto load = base::is_directory(roots + "/.") ? SSL_CTX_load_verify_dir : SSL_CTX_load_verify_file;
  if (SSL_CTX_set_alpn_protos(client, octets(http_1_1), http_1_1.size()) != 0 ||
      load(client, roots.c_str()) != 1)
    return openssl_failure("read " + base::quote(roots));
  return made;
}

Result<TlsConnection> TlsContexts::toward_client(const policy::Host& host) const {
  TlsConnection connection(SSL_new(state_->for_clients.get()), SSL_free);
  const std::scoped_lock lock(state_->mutex);
  X509* const certificate = CORDON_TRY(state_->certificate_for(host));
  if (!connection || SSL_use_cert_and_key(connection.get(), certificate, state_->key.get(), nullptr, 1) != 1)
    return openssl_failure("set up TLS");
  SSL_set_accept_state(connection.get());
  return connection;
}

Result<TlsConnection> TlsContexts::toward_server(const policy::Host& host) const {
  TlsConnection connection(SSL_new(state_->for_servers.get()), SSL_free);
  if (!connection) return openssl_failure("set up TLS");
  X509_VERIFY_PARAM* const checks = SSL_get0_param(connection.get());
  X509_VERIFY_PARAM_set_hostflags(checks,
                                  X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  const bool is_named =
      host.address ? X509_VERIFY_PARAM_set1_ip_asc(checks, address_without_brackets(host).c_str()) == 1
                   : X509_VERIFY_PARAM_set1_host(checks, host.text.c_str(), 0) == 1 &&
                         SSL_set_tlsext_host_name(connection.get(), host.text.c_str()) == 1;
  if (!is_named) return openssl_failure("set up TLS");
  SSL_set_connect_state(connection.get());
  return connection;
}

}  // namespace cordon::proxy
