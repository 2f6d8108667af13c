#include "lanner/base/address.h"

#include <gtest/gtest.h>

namespace lanner {
namespace {

TEST(SafeName, KeepsTheSchemeTheHostAndThePort) {
  EXPECT_EQ(safe_name("RTSP://me:pw@cam-1.local:554/live?token=1"), "rtsp://cam-1.local:554");
  EXPECT_EQ(safe_name("http://[::1]:80/user=me_password=pw"), "http://[::1]:80");
  EXPECT_EQ(safe_name("photos/a@2x.png"), "photos/a@2x.png");
}

TEST(SafeName, HasNoPartOfAPasswordWhateverItsLettersAndPlace) {
  for (const char* letter : {"", "/", "@", ":", "?", "#", "&", "=", " ", "[", "%40", "/@", "@/"}) {
    const std::string password = std::string("777") + letter + "777";
    for (const std::string& address :
         {"rtsp://me:" + password + "@cam/live", "http://cam/" + password + "/live", "http://cam?pwd=" + password,
          "rtmp://me:" + password + "@cam", "me:" + password + "@cam/live", "cam/video.cgi?pwd=" + password,
          "rtsp:/cam/" + password})
      EXPECT_EQ(safe_name(address).find("777"), std::string::npos) << address;
  }
}

}  // namespace
}  // namespace lanner
