"""A small MuJoCo scene that has what the fast renderer needs of an environment, and that draws in milliseconds."""

import mujoco
import numpy as np

# Every kind of joint, a slanted sun, a spotlight with a cone, a mesh, and boxes that overlap. The alphas are whole
# bytes, which leaves a driver nothing to round, so that a mistake is not hidden in its noise.
XML = """
<mujoco>
  <statistic extent="1.5"/>
  <visual><quality numquads="2" shadowsize="1024"/></visual>
  <asset>
    <texture name="checks" type="2d" builtin="checker" rgb1=".2 .3 .4" rgb2=".5 .5 .4" width="32" height="32"/>
    <material name="floor" texture="checks" texrepeat="2 2"/>
    <material name="glowing" emission=".2" shininess=".13" specular=".8" rgba=".9 .7 .2 1"/>
    <mesh name="gem" vertex="0 0 .3  .2 0 0  0 .2 0  -.2 0 0  0 -.2 0  0 0 -.1"/>
  </asset>
  <worldbody>
    <camera pos=".1 -1.3 1.1" xyaxes="1 .1 0 0 1 1.3"/>
    <light name="sun" directional="true" pos="0 0 3" dir=".3 .2 -1"/>
    <light name="spot" pos=".4 -.4 1.5" dir="-.2 .2 -1" cutoff="40" exponent="2.5" attenuation="1 .2 .1"
           diffuse=".4 .3 .2" castshadow="false"/>
    <geom name="floor" type="plane" size="1 .8 .1" material="floor"/>
    <geom name="wall" type="box" pos="-.5 .3 .1" size=".05 .3 .1" rgba=".5 .5 .9 1"/>
    <body name="die" pos=".2 -.1 .15">
      <freejoint/>
      <geom name="die" type="box" size=".12 .1 .15" material="glowing"/>
    </body>
    <body name="arm" pos="-.2 0 .4" euler="10 0 20">
      <joint type="slide" axis="1 1 0" ref=".1"/>
      <joint type="hinge" pos=".1 0 0" axis="0 1 1" ref="20"/>
      <geom type="box" pos=".1 0 0" euler="0 15 0" size=".3 .08 .05" rgba="0 1 .3 .4"/>
      <body pos=".3 0 0">
        <joint type="ball" pos="0 .05 0"/>
        <geom type="mesh" mesh="gem" rgba=".9 .2 .8 .6"/>
      </body>
    </body>
    <!-- more -->
  </worldbody>
</mujoco>
"""


class ToyEnvironment:
    def __init__(self, replace=(), width=56, height=40):
        xml = XML
        for old, new in dict(replace).items():
            assert old in xml
            xml = xml.replace(old, new)
        self.model = mujoco.MjModel.from_xml_string(xml)
        self.data = mujoco.MjData(self.model)
        mujoco.mj_forward(self.model, self.data)
        self._renderer = mujoco.Renderer(self.model, height, width)
        self._renderer.update_scene(self.data, camera=0)  # MuJoCo centres an endless plane on the previous camera

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._renderer.close()

    def get_pixel_observation(self):
        self._renderer.update_scene(self.data, camera=0)
        return self._renderer.render()

    def states(self, count):
        return self.model.qpos0 + np.random.default_rng(0).normal(0, 0.2, (count, self.model.nq))
