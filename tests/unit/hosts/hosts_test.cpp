// Pure functions only: no name or address here is ever resolved or dialled.
#include <gtest/gtest.h>

#include <random>

#include "base/text.hpp"
#include "policy/host_lists.hpp"

namespace cordon::policy {
namespace {

using namespace std::string_view_literals;
using Strings = std::vector<std::string>;
using Pair = std::pair<std::string_view, std::string_view>;

bool listed(const Strings& patterns, std::string_view endpoint) {
  return is_listed(parse_host_patterns(patterns).value(), parse_endpoint(endpoint).value());
}

bool dials(const Strings& patterns, std::string_view address, std::uint16_t port = 80) {
  return may_dial(parse_host_patterns(patterns).value(), parse_ip_address(address).value(), port);
}

TEST(Host, HasOneSpelling) {
  for (const auto& [given, normal] : {Pair{"ExAmple.COM.", "example.com"},
                                      {"_srv.a-b.test", "_srv.a-b.test"},
                                      {"1.2.3.test", "1.2.3.test"},
                                      {"cafe", "cafe"},
                                      {"127.1", "127.0.0.1"},
                                      {"0177.0.0.01", "127.0.0.1"},
                                      {"0X7F.0.0.1.", "127.0.0.1"},
                                      {"0x7f000001", "127.0.0.1"},
                                      {"2130706433", "127.0.0.1"},
                                      {"0", "0.0.0.0"},
                                      {"[::FFFF:7f00:1]", "127.0.0.1"},
                                      {"::ffff:127.0.0.1", "127.0.0.1"},
                                      {"[0:0:0:0:0:0:0:1]", "[::1]"}}) {
    EXPECT_EQ(parse_host(given).value().text, normal);
  }
}

TEST(Host, RefusesWhatIsNoName) {
  for (const std::string_view text : {""sv,
                                      "."sv,
                                      "a..b"sv,
                                      "a.b.."sv,
                                      "evil.test\0.good.test"sv,
                                      "a b"sv,
                                      "a\n"sv,
                                      "a%2eb"sv,
                                      "u@a"sv,
                                      "a\\b"sv,
                                      "b\xc3\xbc.test"sv,
                                      "1.2.3.256"sv,
                                      "1.2.3.4.5"sv,
                                      "a.0x1"sv,
                                      "08"sv,
                                      "4294967296"sv,
                                      "[1.2.3.4]"sv,
                                      "[::1"sv,
                                      "["sv,
                                      "[]"sv,
                                      "[fe80::1%eth0]"sv,
                                      "[::1\0]"sv,
                                      "a:80"sv}) {
    EXPECT_FALSE(parse_host(text)) << base::inert(text);
  }
  const std::string label(63, 'a');
  const std::string longest = base::join({label, label, label, label}, ".").substr(2);
  EXPECT_TRUE(parse_host(longest));
  EXPECT_FALSE(parse_host("a" + longest));
  EXPECT_FALSE(parse_host("a" + label));
}

TEST(Host, WhatIsReportedIsAPatternForItself) {
  constexpr std::string_view pieces[] = {"a", "B", "0", "1", "0x", "7f", ".", ".", "::", ":", "[", "]", "-"};
  std::mt19937 random(7);
  int accepted = 0;
  for (int round = 0; round < 20000; ++round) {
    std::string text;
    for (auto count = random() % 7; count > 0; --count) text += pieces[random() % std::size(pieces)];
    const Result<Host> host = parse_host(text);
    if (!host) continue;
    ++accepted;
    const std::string reported = to_string(Endpoint{*host, 443});
    ASSERT_EQ(expand_host_patterns({reported}).value(), Strings{reported}) << text;
    ASSERT_TRUE(is_listed(parse_host_patterns({reported}).value(), {*host, 443})) << text;
  }
  EXPECT_GT(accepted, 1000);
}

TEST(HostPattern, Matches) {
  EXPECT_FALSE(listed({}, "a.test:80"));
  EXPECT_TRUE(listed({"a.test"}, "A.test.:22"));
  EXPECT_FALSE(listed({"a.test"}, "b.a.test:80"));
  EXPECT_TRUE(listed({"*.a.test"}, "c.b.a.test:80"));
  for (const char* other : {"a.test:80", "ba.test:80", "b.a.test.evil:80"}) {
    EXPECT_FALSE(listed({"*.a.test"}, other)) << other;
  }
  EXPECT_TRUE(listed({"a.test:443"}, "a.test:443"));
  EXPECT_FALSE(listed({"a.test:443", "*:22"}, "a.test:80"));
  EXPECT_TRUE(listed({"*:22"}, "[::1]:22"));
  EXPECT_TRUE(listed({"127.0.0.1"}, "0x7f.1:80"));
}

TEST(HostPattern, AMalformedOneNamesTheCause) {
  for (const auto& [text, cause] : {Pair{"", "empty"},
                                    {"https://a.test", "scheme"},
                                    {"10.0.0.0/8", "prefix length"},
                                    {"a.test:", "port"},
                                    {"a.test:0", "port"},
                                    {"a.test:65536", "port"},
                                    {"a.test:+1", "port"},
                                    {"a.*.test", "first label"},
                                    {"*a.test", "first label"},
                                    {".a.test", "*.example.com"},
                                    {"*.10.0.0.1", "no subdomains"},
                                    {"::1", "brackets"},
                                    {"010.0.0.1", "8.0.0.1"},
                                    {"a.test,b.test", "','"},
                                    {"b\xc3\xbc.test", "xn--"},
                                    {"@nmp", "@npm"}}) {
    const Result<Strings> expanded = expand_host_patterns({"good.test", std::string(text)});
    ASSERT_FALSE(expanded) << text;
    EXPECT_EQ(expanded.error().code, codes::usage);
    EXPECT_TRUE(expanded.error().message.contains(cause)) << expanded.error().message;
  }
}

TEST(HostLists, HaveTheHostsThatTheirServicesSendClientsTo) {
  EXPECT_TRUE(listed({"@github"}, "uploads.github.com:443"));
  EXPECT_TRUE(listed({"@github"}, "lfs.github.com:443"));
  EXPECT_TRUE(listed({"@gradle"}, "repo.maven.apache.org:443"));
}

TEST(HostLists, AreNamedForARefusedHost) {
  const auto says = [](std::string_view endpoint, std::string_view words) {
    return advice_on_unlisted(parse_endpoint(endpoint).value()).contains(words);
  };
  EXPECT_TRUE(says("release-assets.githubusercontent.com:443", "--allow-host @github "));
  EXPECT_TRUE(says("repo.maven.apache.org:443", "--allow-host @maven "));
  EXPECT_TRUE(says("storage.googleapis.com:443", "anybody can receive data"));
  EXPECT_EQ(advice_on_unlisted(parse_endpoint("a.test:443").value()), "");
}

TEST(HostLists, ExpandToCanonicalPatterns) {
  EXPECT_EQ(expand_host_patterns({"A.test.:0443", "*.B.test", "a.test:443", "[0::1]", "*:80"}).value(),
            (Strings{"a.test:443", "*.b.test", "[::1]", "*:80"}));
  for (const HostList& list : host_lists()) {
    EXPECT_EQ(base::join(expand_host_patterns({std::string(list.name)}).value(), " "), list.patterns);
  }
}

TEST(AddressRule, KnowsWhatIsPublic) {
  for (const std::string_view address : base::split(
           "0.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.9.9.9 169.254.0.1 172.16.0.0 "
           "172.31.255.255 192.0.0.8 192.168.1.1 198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 "
           "::ffff:10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::127.0.0.1 64:ff9b:1::1 2002:c0a8:101:: 2001::1 "
           "2001:db8::1 fc00::1 fd12::1 fe80::1 fec0::1 ff02::1",
           ' ')) {
    EXPECT_FALSE(dials({"*"}, address)) << address;
  }
  for (const std::string_view address : base::split(
           "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 "
           "::ffff:11.0.0.1 64:ff9b::11.0.0.1 2002:b00:1:: 2001:200::1 2a00::1",
           ' ')) {
    EXPECT_TRUE(dials({}, address)) << address;
  }
}

TEST(AddressRule, YieldsOnlyToThatAddressAndPort) {
  EXPECT_TRUE(dials({"10.0.0.1"}, "::ffff:10.0.0.1"));
  EXPECT_TRUE(dials({"[::1]:80"}, "::1"));
  EXPECT_FALSE(dials({"[::1]:80"}, "::1", 81));
  EXPECT_FALSE(dials({"localhost", "127.0.0.2", "[::1]"}, "127.0.0.1"));
}

}  // namespace
}  // namespace cordon::policy
